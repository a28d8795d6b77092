"""Reading examples: files, data frames, named data sets and word vectors."""
