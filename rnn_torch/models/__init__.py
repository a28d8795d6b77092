"""What is known of each model, and the recipes that train them. torch is imported late."""
