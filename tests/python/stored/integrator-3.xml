<?xml version="1.0" ?>
<Integrator constraintTolerance="1e-05" correctsDiffusion="1" friction="1" integrationForceGroups="-1" overdampedBodies="0" overdampedParticles="0" randomSeed="5" slowForceGroups="0" slowInterval="1" stepSize=".01" temperature="310.15" temperatureGridActsOnBodies="1" type="RigidLangevinIntegrator" validatesStepSize="1" version="3">
	<BodyControls/>
	<Grids/>
	<End/>
</Integrator>
