"""Who is signed in to the console, and what they can see there."""
