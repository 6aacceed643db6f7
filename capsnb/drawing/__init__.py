"""What the methods' figures and tables share: one look, panels on anyone's axes, captions and a few kinds of chart."""
