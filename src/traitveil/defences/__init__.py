"""Ways to edit a whole data set so that it gives less away."""
