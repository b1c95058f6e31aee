"""Fits the weights of search, and measures it in process on data that the fit did not see."""
