"""What many pairs of estimates say about the pattern of the reference's bias."""
