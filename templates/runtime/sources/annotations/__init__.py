"""The layouts in which boxes come: COCO's, Pascal VOC's and YOLO's."""
