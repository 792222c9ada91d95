#!/usr/bin/env bash
# Trains lite-mse, in legs that each start from the one before. Run it again to resume.
#   recipes/lite-mse.sh IMAGES OUT
set -euo pipefail
images=$1 out=$2

init=none seed=0
for minutes in 24 112; do
  machinecodec train-codec "$images" -o "$out/leg-$seed" --resume --init "$init" --seed "$seed" \
    --distortion mse --minutes "$minutes" --crop 160 --batch-size 16 --learning-rate 2e-3
  init=$out/leg-$seed seed=$((seed + 1))
done
