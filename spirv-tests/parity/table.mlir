// RUN: %{python} %S/../table.py mlir-opt %{version}
