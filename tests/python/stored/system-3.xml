<?xml version="1.0" ?>
<System openmmVersion="8.6.1" type="System" version="1">
	<PeriodicBoxVectors>
		<A x="15" y="0" z="0"/>
		<B x="0" y="15" z="0"/>
		<C x="0" y="0" z="15"/>
	</PeriodicBoxVectors>
	<Particles>
		<Particle mass="34"/>
		<Particle mass="34"/>
		<Particle mass="22"/>
		<Particle mass="10"/>
		<Particle mass="34"/>
		<Particle mass="34"/>
		<Particle mass="22"/>
		<Particle mass="10"/>
	</Particles>
	<Constraints/>
	<Forces>
		<Force forceGroup="0" gridGridForceGroup="-1" interpolation="1" name="GridBodyForce" pairRule="0" replicas="1" type="GridBodyForce" usesPeriodic="1" version="3">
			<BodyTypes>
				<BodyType diffusion="f8:36:/Knx0k1iUD8AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAD8qfHSTWJgPwAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAPp+arx0k2g/AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA+n5qvHSTeD8AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAD8qfHSTWJwPwAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAPyp8dJNYmA/" inertia="f4:9:AAAAQQAAAAAAAAAAAAAAAAAAMEEAAAAAAAAAAAAAAAAAAGBB" mass="100" temperature="293.15">
					<Sites key="sites" positions="f8:6:mpmZmZmZuT+amZmZmZnJvzMzMzMzM9M/mpmZmZmZ2b8AAAAAAAAAAJqZmZmZmbk/" weights="f4:2:AADAPwAAgL4="/>
					<Solvent dielectric="78.5" hasWaterViscosity="1" ionicStrength=".05" temperature="293.15" viscosity="1.0017487594089527"/>
					<Density grid="0" key="charge %3C%26%3E"/>
					<Potential grid="1" key="charge %3C%26%3E"/>
					<Potential grid="2" key="sites"/>
				</BodyType>
			</BodyTypes>
			<FixedPotentials/>
			<GlobalParameters>
				<Parameter default=".5" name="coupling"/>
				<Interaction interpolation="0" key="sites" name="coupling" pairRule="2"/>
			</GlobalParameters>
			<Bodies layouts="i4:2:AAAAAAAAAAA=" particles="i4:8:AAAAAAEAAAACAAAAAwAAAAQAAAAFAAAABgAAAAcAAAA=" types="i4:2:AAAAAAAAAAA=">
				<Layout coordinates="f8:12:zTt/Zp6g1r8HsDlAhP/Bv2lhYNgZ/Kq/zTt/Zp6g1j8HsDlAhP/Bv2lhYNgZ/Kq/AAAAAAAAAAAibXAdtdDbP2lhYNgZ/Kq/AAAAAAAAAAAAAAAAAAAAAJdtbBOdW94/" makeup="2"/>
			</Bodies>
			<ParticleSets/>
			<ParticleDiffusions/>
			<ParticleFrictions/>
			<BodyExclusions first="i4:0:" second="i4:0:"/>
			<ParticleExclusions first="i4:0:" second="i4:0:"/>
			<Grids>
				<Grid hasUnit="1" nx="2" ny="2" nz="2" origin="f8:3:mpmZmZmZub+amZmZmZm5v5qZmZmZmbm/" steps="f8:9:mpmZmZmZyT8AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAACamZmZmZnJPwAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAJqZmZmZmck/" values="f8:8:FguBZ81TAECqMwiCAHIEwK+uS6ohwto/rG4/Kisr4r+rAIu8NPjcv65bShawmMu/FX3YfO4oAMCnwm7M9a/Nvw=="/>
				<Grid hasUnit="1" nx="4" ny="4" nz="4" origin="f8:3:MzMzMzMz878zMzMzMzPzvzMzMzMzM/O/" steps="f8:9:mpmZmZmZ6T8AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAACamZmZmZnpPwAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAJqZmZmZmek/" values="f8:64:iIRVVdOv67+c6ETFgJUKQJYh2GOT5sw/LJ5QwICR1r/6H2/xnADSv/IBGLuiYOW/loRci+Xh8L+D7h0a4gLZv+cOhngx2N4/sahJseyIzr92fVWU9aXuP4uNAb0dk8m/RlN62n/XmD9L8Ralrrv4P1f/GSOBceE/vcUOdNUq4L/UbCp8RGfHv+axcVz7S+E/O17V3h72/j8jTRGedUHRv4yepkjuLM+/jwqd/HkJ8D/21iI+4V3sv3hJelaLq9K/hnpVXMI97D9FvHgyOpLiPxmson+jbbc/7accsH5x5T8aZD2PE6AGwNODRdFFV/A/eOtk7Wi17r/4n1q4qrL6vz+tEI5JsdE/GJV+G91q5j9Y5B7rEXfcv09Nh1T1OPG/hIeR5nfAmj953LX3sQGrvzbYpYBUffY/jsbfJ8Tq5z9UbxR7887IP/FaWeY/yfE/97P1TJROyr8XZ4Yk+KDtvxjvGQ6bsOI/mEUZnCek4j+pN8OFg3/Lv6RFLJPEDOm/eSFSSOpUzT/JRO3XfvMDwAtIwIqAFeY//EuM3JNy3z+3Nb1Ewjj6v7Tgfyy6aa8/vtCfiefZ7r/giOKgJzvoP5xD0H35RQDAH9ahDIpD7b/B8ScX4bTmPzk4wWKegPI/dt8hU5hDAcD281OD4t/fv0WuefxH/tQ/dBWW17J+478="/>
				<Grid hasUnit="1" nx="3" ny="3" nz="3" origin="f4:3:AADAvwAAwL8AAMC/" steps="f4:9:AADAPwAAAAAAAAAAAAAAAAAAwD8AAAAAAAAAAAAAAAAAAMA/" values="f4:27:AAAAAAAAgD8AAABAAABAQAAAgEAAAKBAAADAQAAA4EAAAABBAAAQQQAAIEEAADBBAABAQQAAUEEAAGBBAABwQQAAgEEAAIhBAACQQQAAmEEAAKBBAACoQQAAsEEAALhBAADAQQAAyEEAANBB"/>
			</Grids>
			<End/>
		</Force>
	</Forces>
</System>
