"""flowscope"""
