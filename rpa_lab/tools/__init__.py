"""What the commands do beyond printing: the first study, estimates, status, cleaning and checks of the machine."""
