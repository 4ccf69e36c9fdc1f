"""Great Expectations suites, kept in the project and run on Spark."""
