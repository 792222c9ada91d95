#!/usr/bin/env bash
# Tunes lite-mse for machines, in legs that each start from the one before. Run it again to resume.
#   recipes/lite.sh SPLIT OUT
# SPLIT is made by split.py.
set -euo pipefail
split=$1 out=$2
loss="0.55*mlclipsim-texture + 1.3*clip-resnet + 0.0002*mse + 0.004*periodic"

init=lite-mse seed=2
leg() { # minutes and learning rate
  torchrun --standalone --nproc-per-node 2 -m machinecodec train-codec \
    "$split/train" "$split/coco" "$out/graphics" -o "$out/leg-$seed" --resume --init "$init" \
    --seed "$seed" --distortion "$loss" --lambda 0.5:16 --crop 192 --zoom 1.5 --batch-size 4 \
    --minutes "$1" --learning-rate "$2"
  init=$out/leg-$seed seed=$((seed + 1))
}

python "$(dirname "$0")/make_graphics.py" "$out/graphics" 100
leg 30 4e-4
leg 50 2.5e-4
leg 42 2e-4
