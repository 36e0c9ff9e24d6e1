"""From verified tables to one panel of yields and predictors."""
