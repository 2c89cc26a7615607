"""Tables in; estimates and their errors out."""
