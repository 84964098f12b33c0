"""How the methods did in the backtest, and how issued lists turned out."""
