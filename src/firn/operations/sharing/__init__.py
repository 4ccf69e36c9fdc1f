"""Shares tables with other AWS accounts through Lake Formation."""
