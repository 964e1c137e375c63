<?xml version="1.0" encoding="UTF-8"?>
<tileset version="1.10" name="trees" tilewidth="24" tileheight="28" tilecount="4" columns="4">
 <tileoffset x="-4" y="0"/>
 <image source="trees.png" width="96" height="28"/>
</tileset>
