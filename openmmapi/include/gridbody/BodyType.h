#pragma once

#include "gridbody/FarField.h"
#include "gridbody/Solvent.h"
#include <map>
#include <optional>
#include <string>

namespace GridBodyPlugin {

/**
 * The properties that bodies of one type share: mass, inertia, diffusion tensor and grids.
 *
 * All are given in the body frame, whose origin is the center of mass and whose axes are arbitrary. Grids are
 * stored under keys. A density holds an amount per node (not per volume), a potential holds energy per unit
 * amount, and a density samples the potentials that have its key.
 */
class BodyType {
public:
    /**
     * Create a type without grids.
     *
     * @param mass         in daltons
     * @param inertia      the inertia tensor, in dalton nm^2
     * @param diffusion    the diffusion tensor, in nm^2/ps, nm/ps and 1/ps
     * @param temperature  the temperature at which the diffusion tensor holds, in kelvin. The mobility,
     *                     diffusion/kT, is independent of the bath temperature.
     */
    BodyType(double mass, const Matrix3& inertia, const Matrix6& diffusion, double temperature);

    /** Get the mass, in daltons. */
    double getMass() const { return mass; }
    /** Get the inertia tensor, in dalton nm^2. */
    const Matrix3& getInertia() const { return inertia; }
    /** Get the diffusion tensor, whose blocks are in nm^2/ps, nm/ps and 1/ps. */
    const Matrix6& getDiffusion() const { return diffusion; }
    /** Get the temperature at which the diffusion tensor holds, in kelvin. */
    double getTemperature() const { return temperature; }

    /** Get whether the type records the solvent for which it was built. */
    bool hasSolvent() const { return solvent.has_value(); }
    /** Get the solvent. Throws if the type has none. */
    const Solvent& getSolvent() const;
    /** Record the solvent. The types in one force that have a solvent must have the same one. */
    void setSolvent(const Solvent& value);
    /**
     * Compute the factor on the mobility at a temperature in kelvin. It is the ratio of water's viscosities
     * if the solvent has the viscosity of water and the temperature is not 0, and otherwise 1.
     */
    double computeMobilityFactor(double bathTemperature) const;

    /** Add a density. Throws if the type already has a density with this key. */
    void addDensity(const std::string& key, const Grid& grid);
    /** Add a density that is given as points. Throws if the type already has a density with this key. */
    void addSites(const std::string& key, const SiteSet& siteSet);
    /**
     * Add sites that sample other bodies' potentials in place of the density with this key, such as effective
     * charges. Fixed potentials still act on the density. Throws if the type has no density with this key, or
     * already has effective sites for it.
     */
    void addEffectiveSites(const std::string& key, const SiteSet& siteSet);
    /** Add a potential, in kJ/mol per unit amount. Throws if the type already has one with this key. */
    void addPotential(const std::string& key, const Grid& grid);
    /** Get the density grids by key. Their values are amounts per node. */
    const std::map<std::string, Grid>& getDensities() const { return densities; }
    /** Get the site sets by key. */
    const std::map<std::string, SiteSet>& getSites() const { return sites; }
    /** Get the effective sites by key. */
    const std::map<std::string, SiteSet>& getEffectiveSites() const { return effectiveSites; }
    /** Get the potential grids by key. Their values are in kJ/mol per unit amount. */
    const std::map<std::string, Grid>& getPotentials() const { return potentials; }

    /** Get whether the type has a far field. */
    bool hasFarField() const { return farField.has_value(); }
    /** Get the far field. Throws if the type has none. */
    const FarField& getFarField() const;
    /** Set the far field. All far fields in one force must have the same screening and Coulomb constant. */
    void setFarField(const FarField& value);

    /** Get the masses, in daltons, of the four frame particles that represent a body without atoms. */
    const std::vector<double>& getFrameMasses() const { return frameMasses; }
    /** Get the frame particles' body-frame coordinates, in nm. They reproduce the type's inertia. */
    const std::vector<Vec3>& getFrameCoordinates() const { return frameCoordinates; }

private:
    void buildFrame();

    double mass;
    Matrix3 inertia;
    Matrix6 diffusion;
    double temperature;
    std::optional<Solvent> solvent;
    std::map<std::string, Grid> densities, potentials;
    std::map<std::string, SiteSet> sites, effectiveSites;
    std::optional<FarField> farField;
    std::vector<double> frameMasses;
    std::vector<Vec3> frameCoordinates;
};

} // namespace GridBodyPlugin
