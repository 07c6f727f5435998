"""How much work each operator does, and how near it comes to the best rates seen on its machine."""
