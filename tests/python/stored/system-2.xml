<?xml version="1.0" ?>
<System openmmVersion="8.6.1" type="System" version="1">
	<PeriodicBoxVectors>
		<A x="8" y="0" z="0"/>
		<B x="0" y="8" z="0"/>
		<C x="0" y="0" z="8"/>
	</PeriodicBoxVectors>
	<Particles>
		<Particle mass="333.33333333333337"/>
		<Particle mass="333.33333333333337"/>
		<Particle mass="222.22222222222223"/>
		<Particle mass="111.11111111111111"/>
		<Particle mass="0"/>
		<Particle mass="333.33333333333337"/>
		<Particle mass="333.33333333333337"/>
		<Particle mass="222.22222222222223"/>
		<Particle mass="111.11111111111111"/>
		<Particle mass="0"/>
		<Particle mass="333.33333333333337"/>
		<Particle mass="333.33333333333337"/>
		<Particle mass="222.22222222222223"/>
		<Particle mass="111.11111111111111"/>
		<Particle mass="0"/>
		<Particle mass="20"/>
		<Particle mass="20"/>
		<Particle mass="30"/>
		<Particle mass="333.33333333333337"/>
		<Particle mass="333.33333333333337"/>
		<Particle mass="222.22222222222223"/>
		<Particle mass="111.11111111111111"/>
		<Particle mass="0"/>
		<Particle mass="333.33333333333337"/>
		<Particle mass="333.33333333333337"/>
		<Particle mass="222.22222222222223"/>
		<Particle mass="111.11111111111111"/>
		<Particle mass="0"/>
		<Particle mass="333.33333333333337"/>
		<Particle mass="333.33333333333337"/>
		<Particle mass="222.22222222222223"/>
		<Particle mass="111.11111111111111"/>
		<Particle mass="0"/>
		<Particle mass="20"/>
		<Particle mass="20"/>
		<Particle mass="30"/>
	</Particles>
	<Constraints/>
	<Forces>
		<Force forceGroup="0" gridGridForceGroup="-1" interpolation="1" name="GridBodyForce" pairRule="0" replicas="2" type="GridBodyForce" usesPeriodic="1" version="2">
			<BodyTypes>
				<BodyType diffusion="f8:36:LUMc6+I2Gj8AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAtQxzr4jYqPwAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAGEyVTAqqTM/AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAALUMc6+I2Cj8AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAtQxzr4jYKPwAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAC1DHOviNgo/" inertia="f4:9:AACWQwAAAAAAAAAAAAAAAAAAyEMAAAAAAAAAAAAAAAAAAPpD" mass="1000" temperature="300">
					<Density grid="0" key="charge %3C%26%3E"/>
					<Potential grid="1" key="charge %3C%26%3E"/>
				</BodyType>
			</BodyTypes>
			<FixedPotentials>
				<FixedPotential boundary="i4:3:AQAAAAEAAAABAAAA" grid="2" key="charge %3C%26%3E" scale="2" types="i4:0:"/>
			</FixedPotentials>
			<GlobalParameters>
				<Parameter default=".5" name="coupling"/>
				<KeyScale key="charge %3C%26%3E" name="coupling"/>
				<Derivative name="coupling"/>
			</GlobalParameters>
			<Bodies layouts="i4:6:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA" particles="i4:30:AAAAAAEAAAACAAAAAwAAAAQAAAAFAAAABgAAAAcAAAAIAAAACQAAAAoAAAALAAAADAAAAA0AAAAOAAAAEgAAABMAAAAUAAAAFQAAABYAAAAXAAAAGAAAABkAAAAaAAAAGwAAABwAAAAdAAAAHgAAAB8AAAAgAAAA" types="i4:6:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA">
				<Layout coordinates="f8:15:Y/JPVFx35b9yhPh08YbRv9ntv8Uln7y/Y/JPVFx35T9yhPh08YbRv9ntv8Uln7y/AAAAAAAAAACrxnQvakrqP9ntv8Uln7y/AAAAAAAAAAAAAAAAAAAAANntv8Uln+w/mpmZmZmZuT+amZmZmZnJPzMzMzMzM9M/" makeup="2"/>
			</Bodies>
			<ParticleSets>
				<Set expression="" key="charge %3C%26%3E" particles="i4:4:DwAAABAAAAAhAAAAIgAAAA==" weights="f4:4:AACAPwAAAMAAAIA/AAAAwA=="/>
				<Set expression="depth*value^2" key="charge %3C%26%3E" particles="i4:2:EQAAACMAAAA=" weights="f4:2:AACAPwAAgD8=">
					<Parameter name="depth" values="f4:2:AACAPgAAgD4="/>
				</Set>
			</ParticleSets>
			<ParticleDiffusions>
				<Diffusion coefficients="f8:4:/Knx0k1iUD/8qfHSTWJQP/yp8dJNYlA//Knx0k1iUD8=" particles="i4:4:DwAAABAAAAAhAAAAIgAAAA==" temperature="300"/>
			</ParticleDiffusions>
			<ParticleFrictions>
				<Friction particles="i4:2:EQAAACMAAAA=" rates="f4:2:AACgQAAAoEA="/>
			</ParticleFrictions>
			<BodyExclusions first="i4:2:AQAAAAQAAAA=" second="i4:2:AgAAAAUAAAA="/>
			<ParticleExclusions first="i4:2:AAAAAAMAAAA=" second="i4:2:EAAAACIAAAA="/>
			<Grids>
				<Grid hasUnit="1" nx="1" ny="1" nz="2" origin="f8:3:AAAAAAAAAAAAAAAAAAAAAJqZmZmZmbm/" steps="f8:9:mpmZmZmZyT8AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAACamZmZmZnJPwAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAJqZmZmZmck/" values="f4:2:AACAvwAAgD8="/>
				<Grid hasUnit="1" nx="5" ny="5" nz="5" origin="f4:3:AACAvwAAgL8AAIC/" steps="f4:9:AAAAPwAAAAAAAAAAAAAAAAAAAD8AAAAAAAAAAAAAAAAAAAA/" values="f4:125:2KvzO+KBCD0FEGE94oEIPdir8zvigQg9JPIYPkUqfD4k8hg+4oEIPQUQYT1FKnw+AODPPkUqfD4FEGE94oEIPSTyGD5FKnw+JPIYPuKBCD3Yq/M74oEIPQUQYT3igQg92KvzO+KBCD0k8hg+RSp8PiTyGD7igQg9JPIYPi1dKz8GRI0/LV0rPyTyGD5FKnw+BkSNP2To6D8GRI0/RSp8PiTyGD4tXSs/BkSNPy1dKz8k8hg+4oEIPSTyGD5FKnw+JPIYPuKBCD0FEGE9RSp8PgDgzz5FKnw+BRBhPUUqfD4GRI0/ZOjoPwZEjT9FKnw+AODPPmTo6D8AAEBAZOjoPwDgzz5FKnw+BkSNP2To6D8GRI0/RSp8PgUQYT1FKnw+AODPPkUqfD4FEGE94oEIPSTyGD5FKnw+JPIYPuKBCD0k8hg+LV0rPwZEjT8tXSs/JPIYPkUqfD4GRI0/ZOjoPwZEjT9FKnw+JPIYPi1dKz8GRI0/LV0rPyTyGD7igQg9JPIYPkUqfD4k8hg+4oEIPdir8zvigQg9BRBhPeKBCD3Yq/M74oEIPSTyGD5FKnw+JPIYPuKBCD0FEGE9RSp8PgDgzz5FKnw+BRBhPeKBCD0k8hg+RSp8PiTyGD7igQg92KvzO+KBCD0FEGE94oEIPdir8zs="/>
				<Grid hasUnit="1" nx="5" ny="5" nz="5" origin="f4:3:AAAAAAAAAAAAAAAA" steps="f4:9:AAAAPwAAAAAAAAAAAAAAAAAAAD8AAAAAAAAAAAAAAAAAAAA/" values="f4:125:kHIiO4ICNjyuCpY8ggI2PJByIjuCAjY8hu1LPS4cqD2G7Us9ggI2PK4KljwuHKg9VZUKPi4cqD2uCpY8ggI2PIbtSz0uHKg9hu1LPYICNjyQciI7ggI2PK4KljyCAjY8kHIiO4ICNjyG7Us9LhyoPYbtSz2CAjY8hu1LPTx8ZD6yWrw+PHxkPobtSz0uHKg9slq8PphFGz+yWrw+LhyoPYbtSz08fGQ+slq8Pjx8ZD6G7Us9ggI2PIbtSz0uHKg9hu1LPYICNjyuCpY8LhyoPVWVCj4uHKg9rgqWPC4cqD2yWrw+mEUbP7JavD4uHKg9VZUKPphFGz8AAIA/mEUbP1WVCj4uHKg9slq8PphFGz+yWrw+LhyoPa4KljwuHKg9VZUKPi4cqD2uCpY8ggI2PIbtSz0uHKg9hu1LPYICNjyG7Us9PHxkPrJavD48fGQ+hu1LPS4cqD2yWrw+mEUbP7JavD4uHKg9hu1LPTx8ZD6yWrw+PHxkPobtSz2CAjY8hu1LPS4cqD2G7Us9ggI2PJByIjuCAjY8rgqWPIICNjyQciI7ggI2PIbtSz0uHKg9hu1LPYICNjyuCpY8LhyoPVWVCj4uHKg9rgqWPIICNjyG7Us9LhyoPYbtSz2CAjY8kHIiO4ICNjyuCpY8ggI2PJByIjs="/>
			</Grids>
			<End/>
		</Force>
	</Forces>
</System>
