"""What the commands do to a project's feeds: land, verify, rename and remove them."""
