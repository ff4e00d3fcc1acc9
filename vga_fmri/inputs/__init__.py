"""Finding the runs and their labels, and planning what is done with them."""
