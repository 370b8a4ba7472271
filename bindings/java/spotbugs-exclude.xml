<?xml version="1.0" encoding="UTF-8"?>
<FindBugsFilter>
  <Match>
    <!-- Its constructor is not public, so no outside class can extend it and add a finalizer. -->
    <Class name="org.zjms.ZjmsSession"/>
    <Bug pattern="CT_CONSTRUCTOR_THROW"/>
  </Match>
</FindBugsFilter>
