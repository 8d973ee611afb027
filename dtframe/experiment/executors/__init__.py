"""Executors: context managers that start jobs and provide their outcomes as they finish.

Workers only compute. The process that runs the command does all the logging.
"""
