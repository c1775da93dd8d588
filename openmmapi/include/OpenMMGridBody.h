#pragma once

#include "gridbody/AssociationRate.h"
#include "gridbody/BodyState.h"
#include "gridbody/BodyType.h"
#include "gridbody/Grid.h"
#include "gridbody/GridBodyForce.h"
#include "gridbody/MakeRigid.h"
#include "gridbody/PoseEvaluator.h"
#include "gridbody/Replicas.h"
#include "gridbody/RigidThermalIntegrator.h"
#include "gridbody/Virial.h"
