"""What runs beside the model.

It runs in the workload's interpreter, where truetick need not be installed. So it needs only the standard
library of Python 3.9 and the runtime under test, and its imports of itself are relative. Every import at
the top of a module is paid for in every process.
"""
