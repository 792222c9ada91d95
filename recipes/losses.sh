#!/usr/bin/env bash
# Tunes lite-mse with each loss for the same few steps, and measures the results on ImageNet.
#   recipes/losses.sh PHOTOS IMAGENET/val RUNS OUT
set -euo pipefail
photos=$1 imagenet=$2 runs=$3 out=$4
losses=(mse ms-ssim lpips ugicm mlclipsim mlclipsim-fast)

for loss in "${losses[@]}"; do
  machinecodec train-codec "$photos" -o "$runs/$loss" --resume --init lite-mse --seed 7 \
    --distortion "$loss" --steps 300 --batch-size 4 --learning-rate 4e-4
done
machinecodec evaluate -o "$out" --task classification --data "$imagenet" --judge convnext-t \
  --codec avif "${losses[@]/#/$runs/}"
