"""`firn demo`: the worked examples, from files landing to reports being read."""
