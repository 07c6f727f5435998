"""What a bisection's comparisons say together, and which to make next."""
