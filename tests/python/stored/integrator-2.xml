<?xml version="1.0" ?>
<Integrator constraintTolerance="1e-05" friction="1" integrationForceGroups="-1" overdampedBodies="1" overdampedParticles="0" randomSeed="7" slowForceGroups="0" slowInterval="1" stepSize=".01" temperature="300" temperatureGridActsOnBodies="0" type="RigidLangevinIntegrator" version="2">
	<BodyControls>
		<Control body="0" load="f4:6:AACAPwAAAEAAAEBAAAAAAAAAAAAAAIA/" pinOrientation="0" pinPosition="0"/>
		<Control body="2" load="f4:6:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA" pinOrientation="0" pinPosition="1"/>
		<Control body="3" load="f4:6:AACAPwAAAEAAAEBAAAAAAAAAAAAAAIA/" pinOrientation="0" pinPosition="0"/>
		<Control body="5" load="f4:6:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA" pinOrientation="0" pinPosition="1"/>
	</BodyControls>
	<TemperatureGrid boundary="i4:3:AQAAAAEAAAABAAAA" grid="0" scale="1"/>
	<DiffusionGrid axisFactors="f4:3:AACAPwAAAEAAAEBA" bodies="i4:0:" boundary="i4:3:AQAAAAEAAAABAAAA" grid="1" particles="i4:4:DwAAABAAAAAhAAAAIgAAAA==" scale="1"/>
	<Grids>
		<Grid hasUnit="1" nx="1" ny="1" nz="2" origin="f4:3:AAAAAAAAAAAAAAAA" steps="f4:9:AAAAQAAAAAAAAAAAAAAAAAAAAEAAAAAAAAAAAAAAAAAAAABA" values="f4:2:AACRQwAAm0M="/>
		<Grid hasUnit="1" nx="1" ny="1" nz="2" origin="f4:3:AAAAAAAAAAAAAAAA" steps="f4:9:AAAAQAAAAAAAAAAAAAAAAAAAAEAAAAAAAAAAAAAAAAAAAABA" values="f4:2:AACAPwAAAEA="/>
	</Grids>
	<End/>
</Integrator>
