"""Finding the releases or commits at which a figure changed."""
