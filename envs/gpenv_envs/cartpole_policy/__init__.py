"""The cart-pole, explored through the parameters of its controller."""
