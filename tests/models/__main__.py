"""Prints the path of the constructed model that is named."""

import sys

from tests.models import model_path

print(model_path(sys.argv[1]))
