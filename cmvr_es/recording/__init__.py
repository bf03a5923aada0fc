"""An edge's MCAP recordings: their format, and how to write and read them."""
