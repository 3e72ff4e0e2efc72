"""`python -m tests.release.snapshots` accepts the public surface and stored shapes as they are."""

from pathlib import Path

from tests.release.stored import stored_shapes
from tests.release.surface import public_surface

SNAPSHOTS = {
    Path(__file__).with_name("public_surface.txt"): public_surface,
    Path(__file__).with_name("stored_shapes.txt"): stored_shapes,
}

if __name__ == "__main__":
    for path, describe in SNAPSHOTS.items():
        path.write_text("\n".join(describe()) + "\n")
