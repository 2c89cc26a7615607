"""Tables in; a coefficient and its errors out."""
