"""The linear model, in closed form: functions from features to weights."""
