"""An electric power steering in a car."""
