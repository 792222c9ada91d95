#!/usr/bin/env bash
# Trains lite-mse, in legs that each start from the one before. Run it again to resume.
#   recipes/lite-mse.sh PHOTOS OUT
set -euo pipefail
photos=$1 out=$2

init=none seed=0
leg() { # minutes, and folders of pictures
  machinecodec train-codec "${@:2}" -o "$out/leg-$seed" --resume --init "$init" --seed "$seed" \
    --distortion mse --minutes "$1" --crop 160 --batch-size 16 --learning-rate 2e-3
  init=$out/leg-$seed seed=$((seed + 1))
}

python "$(dirname "$0")/make_graphics.py" "$out/graphics" 100
leg 23 "$photos"
leg 20 "$photos"
leg 88 "$photos" "$out/graphics"
