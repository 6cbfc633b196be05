"""`Dataset`, the encoding of its columns, and the files that it is read from."""
