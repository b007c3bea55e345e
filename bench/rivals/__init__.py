"""Each rival's indexes, as searchers. They are built once, and kept beside the data."""
