"""--teacher: a transformer labels the texts once, and then `fit` learns from those labels."""
