#!/bin/sh
# Gives plots a font for Chinese, Japanese and Korean, and lists the fonts now, which is slow in a guest.
set -eu
export HOME=/root
mkdir -p "$HOME/.config/matplotlib"
echo 'font.family: sans-serif, Noto Sans CJK JP' >"$HOME/.config/matplotlib/matplotlibrc"
python -c 'import matplotlib.font_manager'
