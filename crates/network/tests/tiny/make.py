"""Write a tiny DINOv2 with random weights, and what `transformers` makes of the image that reference.rs draws."""

import json
from pathlib import Path

import torch
from transformers import Dinov2Config, Dinov2Model

folder = Path(__file__).parent
torch.manual_seed(0)
model = Dinov2Model(Dinov2Config(hidden_size=64, num_attention_heads=1, num_hidden_layers=2, image_size=56)).eval()
for parameter in model.parameters():
    parameter.data += 0.15 * torch.randn_like(parameter)
model.save_pretrained(folder)
mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
embeddings = []
for height, width in [(56, 56), (42, 98)]:
    image = (torch.arange(3 * height * width) ** 2 % 251).reshape(1, 3, height, width) / 250
    embedding = model((image - mean) / deviation).pooler_output[0].tolist()
    embeddings.append([height, width, [round(value, 5) for value in embedding]])
(folder / "embeddings.json").write_text(json.dumps(embeddings) + "\n")
