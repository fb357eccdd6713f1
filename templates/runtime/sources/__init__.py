"""A module for each source of data. Each gives `Rows`."""
