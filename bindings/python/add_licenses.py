"""Usage: add_licenses.py WHEEL FOLDER. Copies a repaired wheel, and adds the licences of the libraries in it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from auditwheel.wheeltools import InWheel

wheel, folder = (Path(argument).resolve() for argument in sys.argv[1:])
with InWheel(wheel, folder / wheel.name) as root:
    # auditwheel has put a hash in each library's name.
    names = [re.sub(r"-[0-9a-f]{8}\.", ".", library.name) for library in root.glob("zjms.libs/*")]
    patterns = [f"*/{name}" for name in names if not name.startswith("libzjms.")]
    try:
        owners = subprocess.check_output(["dpkg", "-S", *patterns], text=True)
    except (OSError, subprocess.CalledProcessError):
        sys.exit("the wheel needs each bundled library's licence, so each must come from a Debian package")
    licenses = next(root.glob("*.dist-info")) / "licenses"
    for package in set(re.findall(r"^([^:\s]+):", owners, re.M)):
        (licenses / package).mkdir(parents=True)
        notice = Path(shutil.copy(f"/usr/share/doc/{package}/copyright", licenses / package)).read_bytes()
        # Debian keeps the long texts, such as the LGPL's, in one place.
        for text in Path("/usr/share/common-licenses").iterdir():
            if re.search(re.escape(bytes(text)) + rb"(?![-\w])", notice):
                shutil.copy(text, licenses / package)
