#!/usr/bin/env bash
# Trains lite-mse, in legs that each start from the one before. Run it again to resume.
#   recipes/lite-mse.sh PHOTOS OUT
set -euo pipefail
photos=$1 out=$2

init=none seed=0
leg() { # minutes, learning rate and lambdas
  machinecodec train-codec "$photos" "$out/graphics" -o "$out/leg-$seed" --resume --init "$init" \
    --seed "$seed" --distortion mse --crop 160 --batch-size 16 \
    --minutes "$1" --learning-rate "$2" --lambda "$3"
  init=$out/leg-$seed seed=$((seed + 1))
}

python "$(dirname "$0")/make_graphics.py" "$out/graphics" 100
leg 85 8e-4 0.0005:0.03
leg 155 5e-4 0.00032:0.03
