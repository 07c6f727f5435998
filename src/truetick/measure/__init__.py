"""The procedures behind the verbs. They know no runtime or transport."""
