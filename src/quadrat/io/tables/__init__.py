"""Tables in and out: typed cells, headers as people write them, and a role for every column."""
