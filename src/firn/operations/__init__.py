"""What each command does. It returns a result for the command line to print."""
