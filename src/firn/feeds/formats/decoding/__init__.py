"""Gets text, delimited fields and JSON values out of bytes, whatever the format makes of them."""
