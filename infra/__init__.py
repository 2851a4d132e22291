"""What runs the product on real services."""
