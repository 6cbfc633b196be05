"""The measurements and checks on which a diagnosis rests."""
