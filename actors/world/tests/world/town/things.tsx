<tileset name="things" tilewidth="16" tileheight="8" tilecount="4000000000">
 <image source="missing.png" width="32" height="8"/>
 <tile id="1" type="barrel">
  <properties>
   <property name="rank" value="none"/>
   <property name="solid" type="bool" value="true"/>
  </properties>
 </tile>
</tileset>
