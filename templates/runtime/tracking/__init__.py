"""Sending a run's settings, history, report and pictures to a tracker."""
