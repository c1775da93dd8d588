#include "gridbody/Solvent.h"
#include "gridbody/internal/Errors.h"

namespace GridBodyPlugin {

double computeWaterViscosity(double temperature) {
    constexpr double MinTemperature = 253;
    constexpr double MaxTemperature = 643;
    if (!(temperature >= MinTemperature && temperature <= MaxTemperature))
        throwException("The viscosity of water is defined from ", MinTemperature, " to ", MaxTemperature,
                       " K, got temperature ", temperature,
                       " K. Build the body types with an explicit viscosity.");
    return 2.414e-2 * std::pow(10, 247.8 / (temperature - 140));
}

} // namespace GridBodyPlugin
